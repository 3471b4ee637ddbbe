"""Stores every recipe with the gputree that is first on the path. README.md says how and when."""

import json
import pickle
import sys

import joblib

from tests.data.models import recipes

#: The default of Python 3.11, whose form of NumPy's arrays every NumPy 2 reads.
PROTOCOL = 4


def main(folder_name):
    folder = recipes.FOLDER / folder_name
    folder.mkdir()  # Stored files are never written again.

    models = recipes.MODELS | recipes.SINCE_VERSION_1
    for name, make in (models | recipes.OTHERS).items():
        (folder / f"{name}.pickle").write_bytes(pickle.dumps(make(), PROTOCOL))
    dumped = recipes.DUMPED_BY_JOBLIB
    joblib.dump(recipes.MODELS[dumped](), folder / f"{dumped}.joblib", protocol=PROTOCOL)

    # The first release to store a model also records what it saves and what it answers.
    recorded = recipes.FOLDER / "recorded"
    recorded.mkdir(exist_ok=True)
    for name, make in models.items():
        answers_path = recorded / f"{name}.answers.json"
        if not answers_path.exists():
            model = make()
            model.save(recorded / f"{name}.model.json")
            answers_path.write_text(json.dumps(recipes.answers(model)) + "\n")


if __name__ == "__main__":
    main(sys.argv[1])
