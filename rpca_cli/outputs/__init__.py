"""What is made from a result folder: exports, surveys, pages, the review and scores."""
