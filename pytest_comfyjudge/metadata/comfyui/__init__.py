"""Reading the prompt out of a ComfyUI graph, by its links."""
