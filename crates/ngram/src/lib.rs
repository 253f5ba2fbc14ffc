//! Unsupervised note models, expected n-gram counts, rank normalisation and a linear SVM.
