"""The code that runs beside torch.

With `venv_python` it runs in an interpreter that has open_clip but not this package. So it may
import only what open_clip depends on, and must stay valid on Python 3.10.
"""
