import tyro

from benchmarks.generated.tracks import write_tracks

if __name__ == "__main__":
    tyro.cli(write_tracks)
