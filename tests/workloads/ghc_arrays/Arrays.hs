{-# LANGUAGE BangPatterns, MagicHash, UnboxedTuples #-}
{-# OPTIONS_GHC -fexpose-all-unfoldings #-}

-- Usage: ghc_arrays RUNS LONGEST... Plays runs of calls, each of a random site and length, and
-- prints the bytes of each site. The sites are exported, since that gives them symbols.
module Arrays (main, cell, tiny, bytes, pinned, aligned, boxed) where

import Control.Monad
import Data.Array.Base (unsafeAt, unsafeRead, unsafeWrite)
import Data.Array.IO
import Data.Array.Unboxed
import Data.Bits (shiftR)
import Data.IORef
import GHC.Exts
import GHC.IO (IO (..))
import System.Environment (getArgs)
import System.IO
import System.Mem (getAllocationCounter)

data Cell = Empty | Cell !Int !Int !Int !Int !Int !Int !Int

-- With their headers, they allocate about 64, 160, 1024, 1408, 512 and 832 bytes.
cell :: IORef Cell -> Int# -> IO ()
cell sink i = let n = I# i in writeIORef sink $! Cell n n n n n n n
{-# NOINLINE cell #-}

tiny, bytes, pinned, aligned, boxed :: Int# -> IO ()
tiny _ = IO (\s -> case newByteArray# 144# s of (# s', _ #) -> (# s', () #))
{-# NOINLINE tiny #-}
bytes _ = IO (\s -> case newByteArray# 1008# s of (# s', _ #) -> (# s', () #))
{-# NOINLINE bytes #-}
pinned _ = IO (\s -> case newPinnedByteArray# 1392# s of (# s', _ #) -> (# s', () #))
{-# NOINLINE pinned #-}
aligned _ = IO (\s -> case newAlignedPinnedByteArray# 496# 16# s of (# s', _ #) -> (# s', () #))
{-# NOINLINE aligned #-}
boxed _ = IO (\s -> case newArray# 100# () s of (# s', _ #) -> (# s', () #))
{-# NOINLINE boxed #-}

-- These two allocate nothing of their own.
call :: IORef Cell -> Int -> Int -> IO ()
call sink !site count@(I# n) = when (count > 0) $ do
  case site of
    0 -> cell sink n
    1 -> tiny n
    2 -> bytes n
    3 -> pinned n
    4 -> aligned n
    _ -> boxed n
  call sink site (count - 1)

play :: IORef Cell -> UArray Int Int -> IOUArray Int Int -> Int -> Word -> IO ()
play sink !longest !calls !runs !state = when (runs > 0) $ do
  let !site = fromIntegral (state `shiftR` 48) `rem` 6
      !count = fromIntegral (state `shiftR` 24) `rem` (unsafeAt longest site + 1)
  call sink site count
  unsafeRead calls site >>= unsafeWrite calls site . (+ count)
  play sink longest calls (runs - 1) (state * 6364136223846793005 + 1442695040888963407)

-- Versions differ in how they align pinned arrays.
sizeAt :: IORef Cell -> Int -> IO Int
sizeAt sink site = do
  before <- getAllocationCounter
  call sink site 10000
  after <- getAllocationCounter
  pure (fromIntegral (before - after) `div` 10000)

waitForGo :: IO ()
waitForGo = putStrLn "{\"ready\": null}" >> hFlush stdout >> isEOF >>= (`unless` void getLine)

main :: IO ()
main = do
  runs : longest <- map read <$> getArgs
  sink <- newIORef Empty
  calls <- newArray (0, 5) 0
  sizes <- mapM (sizeAt sink) [0 .. 5]
  waitForGo
  play sink (listArray (0, 5) longest) calls runs 1
  counts <- getElems calls
  putStrLn ("{\"sites\": " ++ show (zipWith (*) sizes counts) ++ "}")
  waitForGo
