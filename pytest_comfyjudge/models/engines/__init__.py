"""The code that runs beside torch.

With `venv_python` it runs in an interpreter that has the models' libraries but not this package.
So it may import only what those depend on, and must stay valid on Python 3.10.
"""
