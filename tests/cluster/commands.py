"""commands.py DATA OUT: run, predict and retrain twice, in folders or under URIs."""

import sys

from textclf_spark.cli import main

BAYES = ["--set=model.kind=multinomial", "--set=model.alpha=1", "--set=select.k=300"]
RETRAIN = [*BAYES, "--set=retrain.margin=1", "--set=evaluate.folds=2"]


def run_all(data, out):
    main(["run", f"{data}/corpus", f"--out={out}/run", f"--config={data}/settings.toml"])
    main(["predict", f"{data}/new/{{x,y}}.p*", f"--model={out}/run", f"--out={out}/predict"])
    for day in "xy":
        main(["retrain", f"{data}/day-{day}.csv", f"--store={out}/store", "--batch", day, *RETRAIN])


if __name__ == "__main__":
    run_all(*sys.argv[1:])
