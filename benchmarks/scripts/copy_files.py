"""Copy a folder, with a thread for each core: FOLDER OUT."""

import os
import shutil
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

with ThreadPoolExecutor(os.cpu_count()) as pool:
    shutil.copytree(*sys.argv[1:], copy_function=partial(pool.submit, shutil.copyfile))
