"""One module per metric. `graphscore.scoring.metric.get_metric_types` discovers them."""
