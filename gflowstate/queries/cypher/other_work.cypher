SHOW TRANSACTIONS YIELD metaData, currentQuery
WHERE metaData.gflowstate IS NULL AND NOT coalesce(currentQuery, '') CONTAINS 'SHOW TRANSACTIONS'
RETURN count(*) AS transactions
