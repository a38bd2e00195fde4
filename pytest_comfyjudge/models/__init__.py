"""Downloads, devices and engines. The only importer of torch and transformers."""
