"""The table `flights` of nycflights13 (Hadley Wickham, CC0), read from the user's Parquet file."""

import pandas as pd

TEXT_COLUMNS = ["carrier", "origin", "dest"]
SCHEDULE_COLUMNS = ["month", "day", "sched_dep_time", "sched_arr_time", "distance", *TEXT_COLUMNS]
COLUMNS = [*SCHEDULE_COLUMNS, "dep_delay"]
LATE_MINUTES = 15


def sample_flights(file: str, n_sampled: int | None) -> pd.DataFrame:
    """Return the flights that arrived, or a fixed sample of them."""
    flights = pd.read_parquet(file).dropna(subset="arr_delay")
    return flights if n_sampled is None else flights.sample(n_sampled, random_state=0)


def load_flights(file: str, n_sampled: int | None = None) -> tuple[pd.DataFrame, pd.Series]:
    """Return those flights' columns, and whether each was late."""
    flights = sample_flights(file, n_sampled)
    return flights[COLUMNS], flights["arr_delay"] > LATE_MINUTES
