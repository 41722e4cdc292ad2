"""How the coached people are doing: metrics, red flags and the dashboard."""
