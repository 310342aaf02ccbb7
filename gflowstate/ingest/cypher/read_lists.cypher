// include database/pairs
RETURN pair[2] AS number, [name IN $lists | t[name]] AS lists
