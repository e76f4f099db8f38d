"""The terms that pages use. Each explains itself where it appears, and all are listed in the guide."""

TERMS: dict[str, tuple[str, str]] = {
    "variant": ("Variant", "One of the things being compared, such as a model, a prompt or a setting."),
    "baseline": ("Baseline", "The variant that the others are measured against, usually the one you had before."),
    "likely-range": (
        "Likely range",
        "The values that the data cannot rule out. Ranges are made to hold the true value 95 times in 100. "
        "A narrow range is a firm figure; a wide one needs more data.",
    ),
    "period": ("Period", "A time in which traffic was split in the same shares. A new split or a restart ends it."),
    "test": (
        "Test",
        "One comparison of the same variants, from its start until they change or it is restarted. Their shares may "
        "change in steps, as in a gradual rollout, and all steps count towards one answer.",
    ),
    "primary": ("Primary metric", "The one metric that the recommendation rests on."),
    "guardrail": (
        "Guardrail",
        "A metric that must not get worse by more than a set margin. It is shown safe once its whole likely range "
        "is within the margin, and shown harmful once the whole range is past it.",
    ),
    "capping": (
        "Capping (winsorising)",
        "The largest one in a thousand per-user values are lowered to a cap, so that one extreme user cannot "
        "decide a verdict. Monitoring and monthly costs are never capped.",
    ),
    "variance-reduction": (
        "Variance reduction (CUPED)",
        "The change is adjusted for how each user behaved before the test, which narrows its range. The values "
        "stay raw, so the change may differ a little from the gap between them.",
    ),
    "detectable": (
        "Detectable change",
        "The smallest real change that this much data would confirm four times in five. It shrinks as users arrive.",
    ),
    "mixed-users": (
        "Mixed users",
        "Users who were served more than one variant in a period. They are left out of Results, since their "
        "behaviour cannot be put down to either.",
    ),
    "segment": (
        "Segment",
        "A group of users, such as a country or a plan. Segments are exploratory: a finding in one is an idea for "
        "the next test, not a reason to ship.",
    ),
    "observational": (
        "Observational",
        "No split was recorded, so nothing shows that users were assigned at random. A difference may come from "
        "who got each variant rather than from the variant.",
    ),
    "pp": ("Percentage points (pp)", "The plain gap between two percentages. From 10% to 12% is +2 pp, or +20%."),
    "percentile": ("Percentiles", "Half of the values are under p50, 95 in 100 under p95, and so on."),
    "run": ("Run", "One task from start to end. It may take many requests."),
    "node": ("Node", "A named step of a feature that calls a model, such as a planner or a summariser."),
    "finished": ("Finished card", "A card that was merged, or that now sits in a final column of the board."),
    "left-out": (
        "Left-out card",
        "A card that cannot be put down to one variant, for instance because both worked on it. It is listed, "
        "but is in no figure.",
    ),
}
