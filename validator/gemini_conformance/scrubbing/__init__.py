"""Copy recordings without any private data, but with the same structure for a converter.

`json_text` tokenizes a file, `values` chooses a placeholder for each string by its role, and `files` applies that to
files and their names. Only what `allow_list` lists is kept. `verification` checks privacy and structure.
"""
