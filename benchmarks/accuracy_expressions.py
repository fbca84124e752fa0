"""The controls of the expression analysis, on real recordings and with default settings.

python benchmarks/accuracy_expressions.py DATA [stills] [people] [halves] [degraded] [seeds] [entropy]

Needs ffmpeg for `stills` and `degraded`.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import adjusted_rand_score

from shigusa.experiments import ExpressionReport, analyse_expressions, apply_expressions, table
from shigusa.features import ExpressionFeatures, extract_windows
from shigusa.inference import Mcmc

PLAIN = ExpressionReport(faces=False)
HOLD = r"select=eq(n\,3),loop=299:1,setpts=N/25/TB,"
# A filter, a frame rate and a CRF.
NOISES = {
    "sensor noise": ("noise=c0s=8:c0f=t", 25, 20),
    "repeated blocks": ("noise=c0s=6:c0f=t", 25, 30),
    "faint noise": ("noise=c0s=2:c0f=t", 25, 23),
    "a slow sway": ("rotate=0.04*sin(t*1.3),crop=iw-24:ih-24:12+8*sin(t):12+6*cos(t*0.7),noise=c0s=4:c0f=t", 25, 26),
    "changing light": ("eq=brightness=0.12*sin(t*1.5):eval=frame,noise=c0s=3:c0f=t", 25, 23),
    "6 frames a second": ("noise=c0s=10:c0f=t", 6, 23),
    "a denoiser": ("noise=c0s=20:c0f=t,hqdn3d=4:3:20:15", 25, 20),
}
COPIES = {"CRF 32": ["-crf", 32], "two thirds of the size": ["-vf", "scale=240:192"], "half the rate": ["-r", 12.5]}


def ffmpeg(*arguments: object) -> None:
    *options, target = map(str, arguments)
    subprocess.run(["ffmpeg", "-v", "error", "-y", *options, "-an", "-preset", "veryfast", target], check=True)


def manifest(path: Path, files: list[Path]) -> Path:
    pd.DataFrame({"file": files, "person": [file.parent.name for file in files]}).to_csv(path, index=False)
    return path


def shares(result: object) -> pd.DataFrame:
    return table(result, "profiles").pivot(index="person", columns="movement", values="share")


def stills(data: Path, work: Path) -> None:
    for name, (noise, rate, crf) in NOISES.items():
        (work / name).mkdir()
        for clip in sorted((data / "grid/speakers").iterdir())[2::3]:
            ffmpeg("-i", clip, "-vf", HOLD + noise, "-r", rate, "-crf", crf, work / name / f"{clip.stem}.mp4")
    for folder in [*(work / name for name in NOISES), data / "grid/s1", data / "grid/speakers"]:
        moving = extract_windows(folder)["moving"]
        print(f"{folder.name}: {moving.sum().item()} of {moving.size} windows move ({moving.mean().item():.0%})")


def people(data: Path, work: Path, splits: int = 6) -> None:
    actors, rows = sorted((data / "ravdess").iterdir()), []
    for split in range(splits):
        labels = []
        for side, half in enumerate(np.random.default_rng(1000 + split).permutation(12).reshape(2, 6)):
            source = manifest(work / f"{split}{side}.csv", [file for n in half for file in sorted(actors[n].iterdir())])
            analyse_expressions(source, report=PLAIN, output=(run := work / f"{split}{side}"))
            windows = table(apply_expressions(run, data / "ravdess"), "windows")
            labels.append(windows.movement[windows.stratum != "still"])
        for first, second in (labels, labels[::-1]):
            both = pd.crosstab(first, second)
            jaccard = both / (both.sum(axis=0).to_numpy() + both.sum(axis=1).to_numpy()[:, None] - both)
            best = jaccard.drop(index="", columns="", errors="ignore").max(axis=1)
            rows.append([len(best), (best >= 0.5).sum(), first.isin(best.index[best >= 0.5]).mean(), best.mean()])
    found = pd.DataFrame(rows, columns=["reported", "matched", "their share", "mean Jaccard"])
    print(found.round(2), found.mean().round(2), sep="\n")


def halves(data: Path, work: Path) -> None:
    analyse_expressions(data / "ravdess", report=PLAIN, output=work / "run")
    actors = [sorted(actor.iterdir()) for actor in sorted((data / "ravdess").iterdir())]
    for seed in [None, *range(5)]:
        rng = np.random.default_rng(seed or 0)
        orders = [clips if seed is None else list(rng.permutation(clips)) for clips in actors]
        sources = [manifest(work / f"{n}.csv", [clip for clips in orders for clip in clips[n::2]]) for n in (0, 1)]
        first, second = (shares(apply_expressions(work / "run", source)) for source in sources)
        print("alternate clips" if seed is None else "random halves", f"r = {first.corrwith(second).median():.2f}")


def degraded(data: Path, work: Path) -> None:
    (work / "list.txt").write_text("".join(f"file '{clip}'\n" for clip in sorted((data / "grid/s1").iterdir())))
    ffmpeg("-f", "concat", "-safe", 0, "-i", work / "list.txt", "-r", 25, "-crf", 14, work / "clean.mp4")
    clean = shares(analyse_expressions(work / "clean.mp4", report=PLAIN, output=work / "run")).iloc[0]
    print(clean.round(2))
    for name, options in COPIES.items():
        ffmpeg("-i", work / "clean.mp4", *options, work / f"{name}.mp4")
        copy = shares(apply_expressions(work / "run", work / f"{name}.mp4")).iloc[0]
        print(f"{name}: overlap {np.minimum(clean / clean.sum(), copy / copy.sum()).sum():.2f}")


def seeds(data: Path, work: Path) -> None:
    for window_s in (1 / 3, 0.15):
        features = ExpressionFeatures(window_s=window_s)
        runs = [analyse_expressions(data / "ravdess", features=features, seed=seed) for seed in (0, 1)]
        first, second = (table(run, "windows").query("stratum != 'still'").movement for run in runs)
        rhat = max(run["posterior/all"].attrs["rhat"] for run in runs)
        windows, agreement = runs[0]["windows"].sizes["window"], adjusted_rand_score(first, second)
        print(f"{windows} windows, {first.nunique()} movements: R-hat {rhat:.3f}, ARI {agreement:.3f}")


def entropy(data: Path, work: Path) -> None:
    raw = {"features": ExpressionFeatures(representation="landmarks", variance=0.95, max_components=24)}
    for name, settings in {"default": {}, "raw landmarks": raw | {"mcmc": Mcmc(draws=200)}}.items():
        print(name, f"{table(analyse_expressions(data / 'ravdess', **settings), 'clusters').entropy.mean():.2f}")


CONTROLS = {control.__name__: control for control in (stills, people, halves, degraded, seeds, entropy)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("controls", nargs="*", choices=CONTROLS)
    arguments = parser.parse_args()
    for name in arguments.controls or CONTROLS:
        with tempfile.TemporaryDirectory() as work:
            print(f"\n{name}", flush=True)
            CONTROLS[name](arguments.data.resolve(), Path(work))
