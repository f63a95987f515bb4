"""Find, read and replay Gemini CLI recordings. All knowledge of gemini-cli's format is in this package."""
