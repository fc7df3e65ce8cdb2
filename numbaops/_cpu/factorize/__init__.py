"""Values to codes, by `factorizing.factorize`.

`choice` surveys the keys and picks one of `runs`, `table`, `hashing`, `small` and `partition` to
put equal ones into groups. `rows` does the same for rows of keys, and `text` for strings.
`lexical` and `stretches` sort within groups.
"""
