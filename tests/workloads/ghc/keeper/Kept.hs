{-# LANGUAGE MagicHash, UnboxedTuples #-}

-- Known numbers of known closures.
module Kept where

import Control.Concurrent
import Control.Exception (evaluate)
import Control.Monad
import Data.ByteString.Short (pack)
import Data.IORef
import Foreign.ForeignPtr (mallocForeignPtrBytes)
import Foreign.StablePtr (newStablePtr)
import GHC.Compact (compact)
import GHC.Conc (atomically, newTVarIO, readTVar, retry)
import GHC.Exts
import GHC.IO (IO (..))

-- A cell is reached by one path only, so that two collecting threads cannot both copy it.
data Chain = End | Wide !Int !Int !Int !Chain | !Int :+ !Chain

data Box = Bytes (MutableByteArray# RealWorld)
         | Array (MutableArray# RealWorld ())
         | Small (SmallMutableArray# RealWorld ())

chain :: (Int -> Chain -> Chain) -> Int -> Chain
chain link = go End
  where
    go rest n = if n == 0 then rest else (go $! link n rest) (n - 1)

bytes, pinned, array, small :: Int -> IO Box
bytes (I# n) = IO (\s -> case newByteArray# n s of (# s', a #) -> (# s', Bytes a #))
pinned (I# n) = IO (\s -> case newPinnedByteArray# n s of (# s', a #) -> (# s', Bytes a #))
{-# NOINLINE pinned #-}
array (I# n) = IO (\s -> case newArray# n () s of (# s', a #) -> (# s', Array a #))
small (I# n) = IO (\s -> case newSmallArray# n () s of (# s', a #) -> (# s', Small a #))

adder :: Int -> IO (Int -> Int)
adder n = evaluate n >>= \m -> evaluate (\x -> x * m + 1)
{-# NOINLINE adder #-}

postponed :: Int -> IO Integer
postponed n = pure (product [1 .. toInteger n])
{-# NOINLINE postponed #-}

keep :: IO a -> IO ()
keep make = make >>= void . newStablePtr

-- Each array takes 64 bytes of a pinned block, and one in 50 is kept.
scatter :: Int -> IO ()
scatter count = keep $ replicateM count (replicateM_ 49 (pinned 48) >> pinned 48)

-- 64 bytes for each of the count, and some 3 MiB besides.
build :: Int -> IO ()
build count = do
  keep $ evaluate (chain (\n -> Wide n n n) count)
  keep $ evaluate (chain (:+) count)
  keep $ mapM adder [1 .. 700]
  keep $ mapM postponed [1 .. 900]
  keep $ replicateM 300 (bytes 41)
  keep $ replicateM 200 (array 9)
  keep $ replicateM 100 (small 5)
  keep $ replicateM 7 (bytes 100000)
  keep $ replicateM 5 (array 20000)
  keep $ replicateM 3 (mallocForeignPtrBytes 300000)
  keep $ replicateM 400 (mallocForeignPtrBytes 992)
  keep $ evaluate (pack (map (toEnum . fromEnum) "heap-contents-stay-private"))
  keep $ replicateM 600 (newIORef ())
  keep $ mapM (compact . chain (:+)) [10000, 20000]
  keep $ newEmptyMVar >>= \never -> replicateM 50 (forkIO (takeMVar never))
  keep $ newTVarIO True >>= \on -> replicateM 20 (forkIO (atomically (readTVar on >>= (`when` retry))))
