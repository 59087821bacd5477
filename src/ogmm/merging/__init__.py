"""Stage 2: the merged model, its gates and masks, and the methods that fit them."""
