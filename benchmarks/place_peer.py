"""openTSNE's side of benchmarks.place: `python place_peer.py FOLDER`, in the peers' environment.

It places new.npy into its map of fitted.npy. That fit takes over a minute, so it is kept in the folder.
"""

import hashlib
import pickle
import sys
import time
from pathlib import Path

import numpy as np
from openTSNE import TSNE


def main(folder):
    fitted, new = np.load(folder / "fitted.npy"), np.load(folder / "new.npy")
    kept = folder / f"openTSNE-{hashlib.sha256(fitted.tobytes()).hexdigest()[:16]}.pickle"
    if not kept.exists():
        kept.write_bytes(pickle.dumps(TSNE(random_state=0, n_jobs=-1).fit(fitted)))
    old = pickle.loads(kept.read_bytes())
    old.transform(new[:100])
    began = time.perf_counter()
    placed = old.transform(new)
    np.savez(folder / "openTSNE.npz", old=old, placed=placed, seconds=time.perf_counter() - began)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
