"""What can make a proved bound false: workflows, steps, inner models and the rows.

Each check may withhold a certificate or raise its bound. Neither costs any ``delta``,
and none changes a prediction.
"""
