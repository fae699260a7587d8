"""Which files of a folder or an archive are data."""

import re

_OTHER_SUFFIXES = frozenset(
    [
        "avif",
        "bmp",
        "gif",
        "heic",
        "ico",
        "jfif",
        "jpeg",
        "jpg",
        "png",
        "psd",
        "svg",
        "tif",
        "tiff",
        "webp",
        "aac",
        "avi",
        "flac",
        "flv",
        "m4a",
        "mkv",
        "mov",
        "mp3",
        "mp4",
        "mpeg",
        "mpg",
        "ogg",
        "opus",
        "wav",
        "webm",
        "wmv",
        "bat",
        "c",
        "cpp",
        "css",
        "go",
        "ipynb",
        "java",
        "js",
        "ps1",
        "py",
        "pyc",
        "r",
        "rs",
        "sh",
        "so",
        "sql",
        "ts",
        "bib",
        "cff",
        "doc",
        "docx",
        "htm",
        "html",
        "markdown",
        "md",
        "pdf",
        "ppt",
        "pptx",
        "rst",
        "rtf",
        "tex",
        "cfg",
        "conf",
        "ini",
        "jinja",
        "lock",
        "log",
        "toml",
        "yaml",
        "yml",
        "crc",
        "md5",
        "sha1",
        "sha256",
        "sig",
        "bak",
        "swp",
        "tmp",
        "lnk",
        "url",
        "ckpt",
        "gguf",
        "onnx",
        "pt",
        "pth",
        "safetensors",
    ]
)
_OTHER_FOLDERS = frozenset({"__macosx", "__pycache__"})
_OTHER_NAMES = re.compile(
    r"(?:readme|licen[sc]e|copying|notice|changelog|citation|authors)(?:[-_][\w.-]*)?(?<!json)"
    r"(?<!jsonl)(?<!csv)(?<!tsv)(?<!parquet)(?<!gz)(?<!zst)(?<!zip)(?<!tar)"
    r"|(?:readme|licen[sc]e|copying|notice|changelog|citation|authors|requirements)[\w-]*\.txt"
    r"|dataset_(?:infos?|dict)\.json|dataset-metadata\.json|croissant\.json"
    r"|(?:md5|sha\d+)sums(?:\.txt)?|makefile|dockerfile"
    r"|_success|_(?:common_)?metadata|_(?:started|committed)_\d+|thumbs\.db|~\$.*|.*~"
)


def is_data_name(relative_path: str) -> bool:
    """Only what is known to be something else is left out, since the content decides the rest."""
    steps = [s for s in re.split(r"[/\\]", relative_path.lower()) if s not in ("", ".", "..")]
    if not steps or any(step.startswith(".") or step in _OTHER_FOLDERS for step in steps):
        return False
    _, dot, suffix = steps[-1].rpartition(".")
    return not (dot and suffix in _OTHER_SUFFIXES) and not _OTHER_NAMES.fullmatch(steps[-1])
