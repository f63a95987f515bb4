name: gemini-conformance
description: Judge a converter of Gemini CLI chat recordings, with annotations and a job summary.
inputs:
  command:
    description: >-
      The converter's command line, with {input} and perhaps {output}. Quotes group words, and no shell reads it.
      It can be left out when the settings name the converter.
    default: ""
  baseline:
    description: The file of known failures and losses.
    default: ""
  options:
    description: Other options of `gemini-conformance run`, such as `--keep-alive`, `--scope core-only` or `--report junit=junit.xml`.
    default: ""
  working-directory:
    description: The directory in which the converter starts, and in which the settings file is searched for.
    default: .
runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v7
      with:
        python-version: "3.15"
        update-environment: false # The converter keeps the job's own Python.
    - name: Judge the converter
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        GATE_PYTHON: ${{ steps.python.outputs.python-path }}
        GATE_COMMAND: ${{ inputs.command }}
        GATE_BASELINE: ${{ inputs.baseline }}
        GATE_OPTIONS: ${{ inputs.options }}
      run: |
        # setup-python exports this only with update-environment. In a container, Python needs it to find libpython.
        export GATE_LIBRARY_PATH="${LD_LIBRARY_PATH:-}"
        export LD_LIBRARY_PATH="${GATE_PYTHON%/bin/*}/lib${LD_LIBRARY_PATH:+:$LD_LIBRARY_PATH}"
        kit="$RUNNER_TEMP/gemini-conformance"
        "$GATE_PYTHON" -m venv "$kit"
        python="$kit/bin/python"
        if [ "$RUNNER_OS" = Windows ]; then python="$kit/Scripts/python"; fi
        "$python" -m pip install --quiet "$GITHUB_ACTION_PATH/../../.."
        "$python" "$GITHUB_ACTION_PATH/gate.py"
