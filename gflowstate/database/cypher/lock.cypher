CREATE (:GFlowLock {name: $name})
