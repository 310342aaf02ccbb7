SHOW TRANSACTIONS YIELD status, currentQuery
WHERE NOT status STARTS WITH 'Terminated'
  AND NOT coalesce(currentQuery, '') CONTAINS 'SHOW TRANSACTIONS'
RETURN count(*) AS transactions
