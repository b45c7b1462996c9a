from datetime import date, timedelta

from hypothesis import given
from hypothesis import strategies as st

from nexus_tui.widgets import chart

SIZES = st.tuples(st.integers(13, 200), st.integers(2, 50))


@given(st.lists(st.integers(0, 3) | st.integers(0, 10**6), min_size=1, max_size=90).filter(any), SIZES)
def test_any_daily_counts_are_drawn_to_size_and_under_the_top_of_the_scale(counts, size):
    days = {date(2026, 3, 1) + timedelta(days=ahead): count for ahead, count in enumerate(counts)}
    plot = chart.daily_bars(days, lambda number: f"{number:,g}" * (number % 1 == 0), "$primary")
    lines = chart._draw(plot, *size).plain.split("\n")
    assert max(plot.y_ticks) >= max(counts)
    assert (max(map(len, lines)), len(lines)) == size
