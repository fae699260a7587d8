"""Speed and memory of beam-fmt beside other tools. Run `python -m benchmarks --help`."""
