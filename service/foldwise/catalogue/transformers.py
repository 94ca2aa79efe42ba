"""scikit-learn's transformers."""

from foldwise.catalogue.entry import transformer

_BY_F_TEST = {"score_func": "f_regression"}

_SCALERS = [
    transformer(
        "sklearn.preprocessing.StandardScaler",
        "Scales each column to mean 0 and variance 1.",
        {"with_std": [True, False]},
    ),
    transformer(
        "sklearn.preprocessing.MinMaxScaler",
        "Scales each column to a range.",
        {"feature_range": [[0, 1], [-1, 1]]},
    ),
    transformer(
        "sklearn.preprocessing.MaxAbsScaler",
        "Divides each column by its largest size.",
        {},
        sparse=True,
    ),
    transformer(
        "sklearn.preprocessing.RobustScaler",
        "Scales by the median and quantiles, which outliers do not move.",
        {"quantile_range": [[25, 75], [10, 90]]},
    ),
    transformer(
        "sklearn.preprocessing.Normalizer",
        "Scales each row to length 1.",
        {"norm": ["l1", "l2"]},
        sparse=True,
    ),
    transformer(
        "sklearn.preprocessing.PowerTransformer", "Makes skewed columns more Gaussian.", {}
    ),
    transformer(
        "sklearn.preprocessing.QuantileTransformer",
        "Replaces values by their ranks.",
        {"output_distribution": ["uniform", "normal"]},
    ),
    transformer(
        "sklearn.preprocessing.FunctionTransformer",
        "Applies log, log1p, sqrt, abs or square to each value.",
        {"func": [None, "abs", "square"]},
        defaults={"feature_names_out": "one-to-one"},
        sparse=True,
    ),
    transformer(
        "sklearn.preprocessing.Binarizer",
        "Gives 1 for values above a threshold, and 0 for the rest.",
        {"threshold": [0.0, 0.5, 1.0]},
        sparse=True,
    ),
]

_EXPANSIONS = [
    transformer(
        "sklearn.preprocessing.PolynomialFeatures",
        "Adds powers and products of the columns.",
        {"degree": [1, 2]},
    ),
    transformer(
        "sklearn.preprocessing.SplineTransformer",
        "Expands each column into smooth curves.",
        {"n_knots": [3, 5, 8]},
    ),
    transformer(
        "sklearn.preprocessing.KBinsDiscretizer",
        "Cuts each column into bins.",
        {"n_bins": [3, 5, 10]},
        defaults={"encode": "onehot-dense"},
    ),
    transformer(
        "sklearn.kernel_approximation.Nystroem",
        "Approximates a kernel, so that a linear model can stand in for an SVM on many rows.",
        {"gamma": [0.01, 0.1, 1]},
        sparse=True,
    ),
    transformer(
        "sklearn.kernel_approximation.RBFSampler",
        "Approximates the RBF kernel with random features.",
        {"gamma": [0.01, 0.1, 1]},
        sparse=True,
    ),
]

_REDUCTIONS = [
    transformer(
        "sklearn.decomposition.PCA",
        "Keeps the directions of most variance.",
        {"n_components": [0.8, 0.9, 0.99]},
    ),
    transformer(
        "sklearn.decomposition.TruncatedSVD",
        "Reduces columns without centring them; suits text.",
        {"n_components": [2, 10, 50]},
        sparse=True,
    ),
    transformer(
        "sklearn.decomposition.NMF",
        "Finds parts that add up to each row; suits counts and text.",
        {"n_components": [2, 5, 10]},
        sparse=True,
        non_negative=True,
    ),
    transformer(
        "sklearn.decomposition.KernelPCA",
        "PCA with a kernel, for up to thousands of rows.",
        {"n_components": [2, 5, 10], "kernel": ["rbf", "poly"]},
        sparse=True,
    ),
    transformer(
        "sklearn.decomposition.FastICA",
        "Separates the columns into independent sources.",
        {"n_components": [2, 5, 10]},
    ),
    transformer(
        "sklearn.decomposition.FactorAnalysis",
        "Finds a few factors behind columns that each have their own noise.",
        {"n_components": [2, 5, 10]},
    ),
    transformer(
        "sklearn.feature_selection.VarianceThreshold",
        "Drops columns that hardly vary.",
        {"threshold": [0.0, 0.01]},
        sparse=True,
    ),
    transformer(
        "sklearn.feature_selection.SelectKBest",
        "Keeps the k columns that score best against the target.",
        {"k": [2, 5, 10, "all"]},
        regression_defaults=_BY_F_TEST,
        sparse=True,
    ),
    transformer(
        "sklearn.feature_selection.SelectPercentile",
        "Keeps the share of columns that score best against the target.",
        {"percentile": [25, 50, 75, 100]},
        regression_defaults=_BY_F_TEST,
        sparse=True,
    ),
    transformer(
        "sklearn.feature_selection.SelectFpr",
        "Keeps the columns whose p-value against the target is below alpha.",
        {"alpha": [0.01, 0.05, 0.2]},
        regression_defaults=_BY_F_TEST,
        sparse=True,
    ),
    transformer(
        "sklearn.feature_selection.SelectFromModel",
        "Keeps the columns that another estimator relies on most.",
        {"threshold": ["mean", "median"]},
        defaults={"estimator": {"estimator": "ExtraTreesClassifier"}},
        regression_defaults={"estimator": {"estimator": "ExtraTreesRegressor"}},
        sparse=True,
    ),
    transformer(
        "sklearn.feature_selection.RFE",
        "Drops the weakest columns a few at a time.",
        {"n_features_to_select": [0.5, 0.75]},
        defaults={"estimator": {"estimator": "RidgeClassifier"}},
        regression_defaults={"estimator": {"estimator": "Ridge"}},
    ),
]

_CLEANERS = [
    transformer(
        "sklearn.impute.SimpleImputer",
        "Fills missing values with one value per column.",
        {"strategy": ["mean", "median"]},
        sparse=True,
    ),
    transformer(
        "sklearn.impute.KNNImputer",
        "Fills missing numbers from the nearest rows.",
        {"n_neighbors": [3, 5, 10]},
    ),
    transformer(
        "sklearn.impute.IterativeImputer",
        "Fills each column's missing numbers by a regression on the other columns.",
        {"initial_strategy": ["mean", "median"]},
        enabled_by="enable_iterative_imputer",
    ),
    transformer(
        "sklearn.impute.MissingIndicator",
        "Gives 1 where a value is missing, and 0 where it is not.",
        {"features": ["all"]},
    ),
    transformer(
        "sklearn.preprocessing.OneHotEncoder",
        "Gives each category a column of its own.",
        {"min_frequency": [None, 5]},
        defaults={"handle_unknown": "ignore", "sparse_output": False},
    ),
    transformer(
        "sklearn.preprocessing.OrdinalEncoder",
        "Numbers the categories; suits trees.",
        {"min_frequency": [None, 5]},
        defaults={"handle_unknown": "use_encoded_value", "unknown_value": -1},
    ),
    transformer(
        "sklearn.preprocessing.TargetEncoder",
        "Replaces each category by its mean target, estimated on other rows.",
        {"smooth": ["auto", 10]},
        defaults={"cv": 5},
        regression_defaults={"target_type": "continuous"},
    ),
]

_PHRASES = {"ngram_range": [[1, 1], [1, 2]]}
_TEXT = [
    transformer(
        "sklearn.feature_extraction.text.CountVectorizer",
        "Counts the words of one text column.",
        _PHRASES,
        takes_text=True,
    ),
    transformer(
        "sklearn.feature_extraction.text.TfidfVectorizer",
        "Counts the words of one text column, and weights them by their rarity.",
        _PHRASES,
        takes_text=True,
    ),
    transformer(
        "sklearn.feature_extraction.text.HashingVectorizer",
        "Counts the words of one text column into n_features columns, with no vocabulary.",
        _PHRASES,
        takes_text=True,
    ),
    transformer(
        "sklearn.feature_extraction.text.TfidfTransformer",
        "Weights counts of words by their rarity.",
        {"use_idf": [True, False]},
        sparse=True,
    ),
]

TRANSFORMERS = [*_SCALERS, *_EXPANSIONS, *_REDUCTIONS, *_CLEANERS, *_TEXT]
