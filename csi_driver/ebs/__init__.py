"""The cloud, a module per resource. No other part of the driver imports boto3."""
