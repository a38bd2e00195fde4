"""Downloads, devices and models. Only this package imports torch and transformers.

Each model is two modules. `dino.py` has its handle, which judges call. It finds the weights and
prepares the input, and does not import torch, so a run whose scores are all cached starts quickly.
`dino_engine.py` has the forward pass, which runs in this process or in that of `venv_python`.

That other interpreter has torch, transformers and open_clip, but not this package's remaining
dependencies. So an engine may import only what those three depend on, and must run on Python 3.10.
"""
