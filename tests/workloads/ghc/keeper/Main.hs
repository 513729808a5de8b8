-- Usage: ghc_keeper COUNT MODE. Keeps what Kept builds, and plays the mode until it gets a line.
module Main (main) where

import Control.Concurrent
import Control.Exception
import Control.Monad
import Data.IORef
import GHC.Clock (getMonotonicTime)
import Kept
import System.Environment (getArgs)
import System.IO
import System.Mem (performMajorGC, performMinorGC)

-- The collection that finds these dead changes the heap after it has counted it.
abandon :: IO ()
abandon = do
  replicateM_ 1000 $ newIORef () >>= (`mkWeakIORef` yield)
  replicateM_ 10 $ forkIO $ (newEmptyMVar >>= takeMVar) `catch` \BlockedIndefinitelyOnMVar -> pure ()
  threadDelay 1000

step :: String -> IO ()
step "collect" = replicateM_ 5 performMinorGC >> performMajorGC
step "scatter" = performMajorGC
step "sprinkle" = performMajorGC
step "abandon" = abandon >> performMajorGC
step _ = pure ()

timeCollection :: IO Double
timeCollection = do
  performMajorGC
  start <- getMonotonicTime
  performMajorGC
  subtract start <$> getMonotonicTime

main :: IO ()
main = do
  [count, mode] <- getArgs
  build (read count)
  when (mode == "scatter") $ scatter (read count)
  when (mode == "sprinkle") $ scatter 4
  threadDelay 10000
  seconds <- timeCollection
  putStrLn ("{\"ready\": null, \"collection_seconds\": " ++ show seconds ++ "}") >> hFlush stdout
  _ <- forkIO $ forever (threadDelay 20000 >> step mode)
  isEOF >>= (`unless` void getLine)
