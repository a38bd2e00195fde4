from .prompt_sheet import read_sheet as read_sheet  # MOVED
