from gemini_conformance.cli import main

main()
