{-# LANGUAGE BangPatterns, MagicHash, UnboxedTuples #-}

-- player.c has the protocol. The sites are exported, since only that gives them symbols.
module Player (main, site_small, site_medium, site_large, site_leak) where

import Control.Concurrent
import Control.Monad
import Data.Array.IO
import Data.Array.Unboxed
import qualified Data.ByteString.Char8 as Bytes
import Data.IORef
import Data.List (transpose)
import Data.Maybe (mapMaybe)
import Data.Word
import GHC.Clock (getMonotonicTimeNSec)
import GHC.Exts
import GHC.IO (IO (..))
import System.IO
import System.Mem (getAllocationCounter)

data Cell = Empty | Cell !Int !Int !Int !Int !Int !Int Cell

site_small, site_leak :: IORef Cell -> Int -> IO ()
site_small sink !n = writeIORef sink $! Cell n n n n n n Empty
{-# NOINLINE site_small #-}
site_leak kept !n = replicateM_ 64 (modifyIORef' kept (Cell n n n n n n))
{-# NOINLINE site_leak #-}

site_medium, site_large :: Int -> IO ()
site_medium !_ = IO (\s -> case newByteArray# 1008# s of (# s', _ #) -> (# s', () #))
{-# NOINLINE site_medium #-}
site_large !_ = IO (\s -> case newByteArray# 40944# s of (# s', _ #) -> (# s', () #))
{-# NOINLINE site_large #-}

compute :: Int -> Int -> Int
compute 0 !state = state
compute rounds state = compute (rounds - 1) (state * 25214903917 + 11)

-- Returns the thread's bytes, and then its calls.
play :: UArray Int Int -> IORef Cell -> Word64 -> Int -> IO [Int]
play !steps kept !deadline first = do
  before <- getAllocationCounter
  sink <- newIORef Empty
  calls <- newArray (0, 3) 0 :: IO (IOUArray Int Int)
  let !size = rangeSize (bounds steps)
      from !laps !at = do
        now <- getMonotonicTimeNSec
        when (now < deadline) $ do
          let !site = steps ! at
              !count = steps ! (at + 1)
              !work = steps ! (at + 2)
              !pause = steps ! (at + 3)
              call !i = when (i > 0) $ do
                let !n = compute work i
                case site of
                  0 -> site_small sink n
                  1 -> site_medium n
                  2 -> site_large n
                  _ -> site_leak kept n
                call (i - 1)
          call count
          readArray calls site >>= writeArray calls site . (+ count)
          when (pause > 0) $ threadDelay (1000 * pause)
          if at + 4 < size
            then from laps (at + 4)
            else from (laps + 1) (4 * ((laps + 1) * 997 `rem` (1 + size `quot` 16)))
  from (0 :: Int) first
  after <- getAllocationCounter
  (fromIntegral (before - after) :) <$> getElems calls

serve :: IORef Cell -> Bytes.ByteString -> IO ()
serve kept line = do
  threads : ms : numbers <- pure (map fst (mapMaybe Bytes.readInt (Bytes.words line)))
  let !size = length numbers
      !steps = listArray (0, size - 1) numbers
  putStrLn "{\"ready\": true}"
  _ <- Bytes.getLine
  deadline <- (+ 1000000 * fromIntegral ms) <$> getMonotonicTimeNSec
  ends <- forM [0 .. threads - 1] $ \i -> do
    end <- newEmptyMVar
    _ <- forkOn i (play steps kept deadline (4 * (i * size `div` 4 `div` threads)) >>= putMVar end)
    pure end
  bytes : calls <- map sum . transpose <$> mapM takeMVar ends
  putStrLn ("{\"bytes\": " ++ show bytes ++ ", \"sites\": " ++ show calls ++ "}")

main :: IO ()
main = do
  hSetBuffering stdout LineBuffering
  kept <- newIORef Empty
  let loop = isEOF >>= (`unless` (Bytes.getLine >>= serve kept >> loop))
  loop
