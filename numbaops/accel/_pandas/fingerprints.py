"""The `_patching.fingerprint` of each diverted function, in each form that we know, newest first.

They cover pandas 2.3.0 to 2.3.3, 3.0.0 to 3.0.6 and 3.1.0 to 3.1.2. A reduction has the
fingerprint of the decorator at which it is diverted.
"""

FINGERPRINTS = {
    "bottleneck_switch": "a520ea68 c3dfc8b5",
    "maybe_operate_rowwise": "c69d2a28 603b124e",
    "nanargmin": "a3c599f4 82e1a595",
    "nanargmax": "b7845045 f6856347",
    "_nanquantile": "dc2bbd04 0a2b1945",
    "_nanpercentile": "2c8e41c7",
    "rank": "fbcae5f8 e9c9626e f34c964c",
    "na_accum_func": "4af8fc76",
    "pad_or_backfill_inplace": "7b872b06 4b3fa050",
    "DataFrame.corr": "94c9c246 1659d38d",
    "DataFrame.cov": "dc5d9f53 2d58d118 f9e37342",
    "DataFrame.corrwith": "6a584505 b3ed979a",
    "nancorr": "5e36c629",
    "nancov": "7d62a638",
    "BaseWindow._apply": "3c3636ce",
    "BaseWindow._apply_pairwise": "2ef5bb3c",
    "WrappedCythonOp._call_cython_op": "06b85ac2 521acfa8 4dd3e88d 7af3fdf4",
    "GroupBy.quantile": "19dea47f efdaaebe 23cab332",
    "factorize_array": "5d08eafc",
    "factorize": "e2825e49 01d56f7e",
    "ArrowExtensionArray.factorize": "2416f1b1 ff1e9856 e0a9bb14 2aad7f50",
    "compress_group_index": "b7bfe5ba",
    "unique_with_mask": "72067c7f 7c4de79b",
    "ArrowExtensionArray.unique": "93f13b8e 6ac46c8a",
    "value_counts_arraylike": "f60772e3",
    "ArrowExtensionArray.value_counts": "3266d281 6861972d",
    "duplicated": "e21951f4",
    "DataFrame.duplicated": "30a5f61c 902f9b1b 2de36c4d",
    "SeriesGroupBy.nunique": "82f61d06 9cde7aed",
    "isin": "460cdf74 caabf8b8 fd40a49e",
    "_factorize_keys": "7d3a7c77 7f52d9d6 b1c7a410 68c7018c",
    "get_join_indexers": "4e966950 f43e8f9a 00243e9a",
    "searchsorted": "c6e36661 8f0065d2",
    "nargsort": "ac564d03",
    "lexsort_indexer": "f4212a0e 5c323ee1 d9606d5d",
    "_convert_listlike_datetimes": "7c4b859b 3e590812 132eeee1",
}
