"""The files of a small meeting of A, B and C."""

TURNS = [("A", 0.0, 2.0), ("B", 2.0, 3.0), ("A", 3.0, 4.0)]
SPEAKING = [[1, 0, 0], [1, 0, 0], [0, 1, 0], [1, 0, 0]]
HEADS = "time_s,person,yaw_deg\n" + "".join(
    f"{t / 4},{p},{10 * t + i}\n" for t in range(16) for i, p in enumerate("ABC")
)
GAZE = "start_s,end_s,person,target\n"


def rttm(turns=TURNS, recording="r"):
    return "".join(f"SPEAKER {recording} 1 {s} {e - s} <NA> <NA> {p} <NA> <NA>\n" for p, s, e in turns)
