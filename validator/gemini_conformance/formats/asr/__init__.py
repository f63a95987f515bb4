"""The output format: Agent Session Record (ASR) 0.1, and the `com.google.gemini-cli` extension."""
