"""Head tracking: turns of real heads, consistency on real clips, error on simulated heads, and occlusion.

python benchmarks/accuracy_heads.py DATA_FOLDER [turns] [tilts] [clips] [rendered] [masks] [occlusion]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from face_masks import mask_trial
from photograph_tours import angles_on_tour, rises, sweep
from usual_loop import solve_pnp_yaw

from shigusa.experiments.rendering.trials import RATE, Trial, agreement, hard_trial, occlusion_trial
from shigusa.features.heads.geometry import Camera
from shigusa.features.heads.settings import HeadTracking
from shigusa.features.heads.track import track_heads
from shigusa.features.video.decode import Frame, frames, probe
from shigusa.features.video.encode import write_video

# The tracker's constants were chosen on identities below 32.
IDENTITIES = range(32, 52)


def turns(data: Path, folder: Path) -> pd.DataFrame:
    """Level heads. The labels overstate the turns, so they show only whether yaw goes on rising."""
    return _summary([angles_on_tour(person, sweep(0), folder) for person in sorted((data / "pointing").iterdir())])


def tilts(data: Path, folder: Path) -> pd.DataFrame:
    """Heads tilted up and down, which had no part in choosing the tracker's constants."""
    tour = [(0, 0), *sweep(30), (0, 0), *sweep(-30)]
    people = [angles_on_tour(person, tour, folder) for person in sorted((data / "pointing").iterdir())]
    pitch = pd.concat(people, keys=range(len(people)))["pitch_deg"].unstack("tilt")
    level, both = pitch[0].dropna(), pitch[[-30, 30]].dropna()
    print("pitch facing ahead:", pitch.loc[level.index].median().round(1).to_dict())
    print("  in order:", (pitch.loc[level.index].diff(axis=1).iloc[:, 1:] > 0).all(axis=1).sum(), "of", len(level))
    print("  up above down, at any pan:", (both[30] > both[-30]).sum(), "of", len(both))
    return _summary([angles.drop(0, level="tilt") for angles in people])


def _summary(people: list[pd.DataFrame]) -> pd.DataFrame:
    rise = np.concatenate([rises(angles) for angles in people])
    figures = {
        "median rise from 45° to 75°": np.nanmedian(rise),
        "sides that rise by under 6°": (rise < 6).sum(),
        "sides measured": np.isfinite(rise).sum(),
        "photographs measured": pd.concat(people)["yaw_deg"].notna().mean(),
    }
    return pd.DataFrame([figures]).T


def score(trials: list[Trial], folder: Path, crf: int = 20) -> pd.DataFrame:
    rows = []
    for trial in trials:
        path = write_video(folder / "trial.mp4", trial.pictures, RATE, crf=crf)
        methods = {
            "default": track_heads(path, 1)["yaw_deg"].values[:, 0],
            "paper": track_heads(path, 1, HeadTracking(tracker="paper"))["yaw_deg"].values[:, 0],
            "dlib + solvePnP": solve_pnp_yaw(path, Camera.of(*probe(path)[:2], HeadTracking().field_of_view_deg)),
        }
        rows += [{"method": name, **agreement(yaw, trial.angles_deg[:, 0])._asdict()} for name, yaw in methods.items()]
    return pd.DataFrame(rows).groupby("method").agg(["mean", "min", "max"])


def rendered(_: Path, folder: Path) -> pd.DataFrame:
    return score([hard_trial(identity) for identity in IDENTITIES], folder)


def masks(data: Path, folder: Path) -> pd.DataFrame:
    """Real talking faces laid on simulated 3D shapes, at 320 x 240, turning to 35° and to 15° by turns."""
    speakers, kit = sorted((data / "grid" / "speakers").glob("*.mpg")), data / "frontalization" / "ict68.npz"
    return score([mask_trial(path, kit, 100 + i, (35, 15)[i % 2]) for i, path in enumerate(speakers)], folder, crf=24)


def occlusion(_: Path, folder: Path) -> pd.DataFrame:
    rows = []
    for identity, (before, after) in enumerate([(0, 0), (0, 30), (45, 45), (70, 70), (60, 20), (-20, 60)], 10):
        trial, hidden = occlusion_trial(identity, before, after)
        yaw = track_heads(write_video(folder / "trial.mp4", trial.pictures, RATE), 1)["yaw_deg"].values[:, 0]
        later = slice(np.flatnonzero(hidden)[-1] + 1, None)
        errors = np.abs(yaw - trial.angles_deg[:, 0])[later]
        back = np.flatnonzero(errors < 10)
        rows.append(
            (before, after, np.isfinite(yaw[hidden]).sum(), back[0] / RATE if len(back) else np.nan, errors.mean())
        )
    return pd.DataFrame(
        rows, columns=["yaw before", "yaw after", "angles while hidden", "back after (s)", "error after"]
    )


def clips(data: Path, folder: Path) -> pd.DataFrame:
    """The share of frames tracked, and the mean difference in degrees from a mirrored and a reversed copy."""
    rows = []
    for path in sorted(set((data / "clips").iterdir()) - {data / "clips" / "no_face.mp4"}):
        shown = list(frames(path))
        mirrored = write_video(folder / "m.mp4", [Frame(time_s, image[:, ::-1]) for time_s, image in shown])
        backward = write_video(folder / "r.mp4", [Frame(shown[-1].time_s - t, image) for t, image in reversed(shown)])
        yaw, yaw_mirrored, yaw_backward = (track_heads(p)["yaw_deg"].values for p in (path, mirrored, backward))
        for face, (own, left, back) in enumerate(zip(yaw.T, yaw_mirrored.T[::-1], yaw_backward[::-1].T, strict=True)):
            differences = np.nanmean(np.abs(own + left)), np.nanmean(np.abs(own - back))
            rows.append((path.name, face + 1, np.isfinite(own).mean(), *differences))
    return pd.DataFrame(rows, columns=["clip", "face", "tracked", "mirrored", "reversed"])


if __name__ == "__main__":
    for part in (turns, tilts, clips, rendered, masks, occlusion):
        if part.__name__ in sys.argv[2:] or len(sys.argv) == 2:
            with tempfile.TemporaryDirectory() as name:
                print(f"\n{part.__name__}\n{part(Path(sys.argv[1]), Path(name)).round(2).to_string()}", flush=True)
