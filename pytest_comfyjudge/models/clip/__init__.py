"""The CLIP backbone and the aesthetic head. The only importer of torch.

`backbone`, `head` and `crops` are the way in, and import no torch. The work that needs torch is
in `runtime/`, which runs in this process or, with `venv_python`, in another interpreter.
"""
