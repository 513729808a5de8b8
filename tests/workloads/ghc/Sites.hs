{-# LANGUAGE MagicHash, UnboxedTuples #-}
{-# OPTIONS_GHC -fexpose-all-unfoldings #-}

-- Allocation sites with known shares. They are exported, since only that gives them symbols.
module Sites where

import Control.Monad (when)
import Data.IORef
import GHC.Exts
import GHC.IO (IO (..))

type Sink = IORef [Int]

churn :: Sink -> Int -> IO ()
churn sink = go
  where
    go n = when (n > 0) $ writeIORef sink [n, n] >> go (n - 1)
{-# INLINE churn #-}

three, one :: Sink -> Int -> IO ()
three sink n = churn sink (3 * n) >> writeIORef sink []
{-# NOINLINE three #-}
one sink n = churn sink n >> writeIORef sink []
{-# NOINLINE one #-}

-- Arrays of 1,008 bytes, with their headers: four fill a block, however a version aligns them.
pinned :: Int -> IO ()
pinned n = when (n > 0) $ do
  IO (\s -> case newPinnedByteArray# 992# s of (# s', _ #) -> (# s', () #))
  pinned (n - 1)
{-# NOINLINE pinned #-}

large :: Int -> IO ()
large (I# size) = IO (\s -> case newByteArray# size s of (# s', _ #) -> (# s', () #))
{-# NOINLINE large #-}

largePinned :: Int -> IO ()
largePinned (I# size) = IO (\s -> case newPinnedByteArray# size s of (# s', _ #) -> (# s', () #))
{-# NOINLINE largePinned #-}

-- Runs the action on top of that many frames, and returns their number.
(<+>) :: Int -> IO () -> IO Int
0 <+> action = action >> pure 0
depth <+> action = do
  below <- (depth - 1) <+> action
  pure $! below + 1
{-# NOINLINE (<+>) #-}
