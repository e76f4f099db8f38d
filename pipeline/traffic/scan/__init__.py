"""A scan takes the users of one period or test through the first three stages, bucket by bucket."""
