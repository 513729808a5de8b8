-- Usage: ghc_sites SCENE ROUNDS. Each capability plays the scene; +RTS -s gives the account.
module Main (main) where

import Control.Concurrent
import Control.Exception (evaluate)
import Control.Monad
import Data.Bits (shiftR)
import Data.IORef
import GHC.Stats
import Sites
import System.Environment (getArgs)
import System.IO
import System.Mem (performMinorGC)

-- Runs have random lengths below the limit, so that nothing keeps step with the nursery.
randomBelow :: IORef Word -> Word -> IO Int
randomBelow state limit = do
  modifyIORef' state (\x -> x * 6364136223846793005 + 1442695040888963407)
  x <- readIORef state
  pure $! fromIntegral ((x `shiftR` 33) `mod` limit)

play :: String -> Int -> Int -> IO ()
play scene rounds seed = do
  sink <- newIORef []
  random <- randomBelow <$> newIORef (fromIntegral seed)
  let shares = random 2000 >>= three sink >> random 2000 >>= one sink
  replicateM_ rounds $ case scene of
    "shares" -> shares
    "deep" -> void (6000 <+> replicateM_ 100 shares)
    "arrays" -> do
      shares
      random 200 >>= pinned
      dice <- random 20
      when (dice == 0) $ large 100000 >> largePinned 20000
    -- Keeps a long list alive, so that collections have work to do.
    _ -> do
      count <- random 200000
      writeIORef sink [1 .. count]
      readIORef sink >>= void . evaluate . length

waitForGo :: IO ()
waitForGo = putStrLn "{\"ready\": null}" >> hFlush stdout >> isEOF >>= (`unless` void getLine)

allocated :: IO Integer
allocated = performMinorGC >> toInteger . allocated_bytes <$> getRTSStats

main :: IO ()
main = do
  [scene, rounds] <- getArgs
  capabilities <- getNumCapabilities
  before <- allocated
  waitForGo
  ends <- forM [1 .. capabilities] $ \number -> do
    end <- newEmptyMVar
    _ <- forkOn number (play scene (read rounds) number >> putMVar end ())
    pure end
  mapM_ takeMVar ends
  after <- allocated
  putStrLn ("{\"bytes\": " ++ show (after - before) ++ "}")
  waitForGo
