"""The model file, as `docs/model-file.md` describes it. What was written must stay readable."""
