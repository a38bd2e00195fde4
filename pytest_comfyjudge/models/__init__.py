"""Downloads, devices and engines. The only importer of torch and transformers.

A `Model` is the way in, and imports no torch: a run that finds its scores in the cache must start
quickly. Its `Engine` does the arithmetic, in this process or in that of `venv_python`.
"""
