"""All that knows ComfyUI's graphs. Nothing here opens a file or talks to a server.

- `graph` has the nodes and links. `editor` and `conversion` make one from the editor's file.
- `outputs`, `passes`, `conditioning` and `values` walk back from a saved picture to its prompt.
- `workflow`, `texts` and `tuning` change a graph's inputs, its prompt and its sampler settings.
"""
