"""Studies with no luck in them, whose right figures are known exactly."""

import pandas as pd

import cbai
from tests.drivers import told

SHOP = cbai.Problem(
    ["current", "compact", "video"],
    maximize="bought",
    control="current",
    constraints=["slow <= control + 2 points"],
    ranges={"bought": (0, 1), "slow": (0, 1)},
)
PAGES = {"current": (0.10, 0.05), "compact": (0.11, 0.04), "video": (0.12, 0.055)}


def shop_days(rise=0.0, pages=PAGES, visitors=20_000, slowing=0.0):
    """Ten days in which sales drift by `rise` a day. After the fourth, only the video runs."""
    rows = [
        (f"2026-03-{day + 1:02}", page, visitors, bought + rise * day, slow + slowing * day)
        for day in range(10)
        for page, (bought, slow) in pages.items()
        if day < 4 or page == "video"
    ]
    return pd.DataFrame(rows, columns=["day", "arm", "n", "bought", "slow"])


def by_day(days, problem=SHOP):
    return told(problem, days, count="n", period="day").result()


def totals(visitors, pages, limits=SHOP.constraints, **options):
    """One table with no periods. `pages` gives each its rates of bought and slow."""
    options = {"control": next(iter(pages))} | options
    rates = {"bought": (0, 1), "slow": (0, 1)}
    problem = cbai.Problem(pages, maximize="bought", constraints=limits, ranges=rates, **options)
    rows = [(page, visitors, *own) for page, own in pages.items()]
    return cbai.analyze(problem, pd.DataFrame(rows, columns=["arm", "n", *rates]), count="n")


def ramp(days=10):
    """The new page goes from 5% of the traffic to 90%, while both slow down by 0.3 points a day."""
    rows = []
    for day, percent in enumerate([5, 5, 10, 10, 25, 25, 50, 50, 90, 90][:days]):
        date = f"2026-03-{day + 2:02}"
        rows.append((date, "old", 600 * (100 - percent), 0.10, 0.040 + 0.003 * day))
        rows.append((date, "new", 600 * percent, 0.11, 0.045 + 0.003 * day))
    limits = [*SHOP.constraints, "slow <= 7%"]
    problem = SHOP.replace(arms=["old", "new"], control="old", constraints=limits)
    table = pd.DataFrame(rows, columns=["day", "arm", "n", "bought", "slow"])
    return cbai.analyze(problem, table, count="n", period="day", cumulative=False)


def sixty_arms():
    """Arm 37 wins, 12 and 50 are next, and 5 would win but for its limit."""
    f = [{37: 20, 12: 19, 50: 18, 5: 30}.get(arm, arm / 10) for arm in range(60)]
    arms = [f"arm{arm:02}" for arm in range(60)]
    rows = {"arm": arms, "n": [400] * 60, "f": f, "g": [7 if arm == 5 else 1 for arm in range(60)]}
    rows |= {"f_sd": [1] * 60, "g_sd": [1] * 60}
    problem = cbai.Problem(arms, maximize="f", constraints=["g <= 2"], sigma=1)
    return told(problem, rows, count="n").result()
