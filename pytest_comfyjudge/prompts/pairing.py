from .prompt_sheet import PromptRow  # MOVED

Row = PromptRow
