"""Downloads, devices and models. The only importer of torch and transformers.

Each model is two modules side by side. `siglip.py` has its handle, the way in, which imports no
torch: a run that finds its scores in the cache must start quickly. `siglip_engine.py` has its
forward pass, which runs in this process or in that of `venv_python`.

That interpreter has the models' libraries but not this package's others. So an engine, and all
that it imports, may use only what those depend on, and must stay valid on Python 3.10.
"""
