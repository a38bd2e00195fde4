"""Running a graph on a ComfyUI server: editing it, queueing it and fetching what it made."""
