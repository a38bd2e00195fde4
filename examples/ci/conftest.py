# That is a project of its own, whose tests need a ComfyUI checkout.
collect_ignore = ["vignette-nodes"]
