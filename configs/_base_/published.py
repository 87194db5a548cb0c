# HESS as published. docs/method.md says which values the paper leaves open.
published_evidence = dict(
    type='HyperEvidenceProjector',
    activation='relu',
    width=256,
    gain=2.0,
    subset_margin=0.03,
    max_pull=None,
    anchored=False,
)
published_filter = dict(type='UncertaintyFilter', max_uncertainty=0.25, min_probability=0.0)
published_ramp = 3000  # steps. The filter accepts nearly everything, also from an untrained head.
