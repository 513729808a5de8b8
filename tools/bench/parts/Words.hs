-- Counts the words of a made-up text, once for each line of its input.
module Main (main) where

import Data.List (foldl', sortOn)
import qualified Data.Map.Strict as Map
import System.IO

text :: Int -> String
text seed = unwords [show (i * seed * 7919 `mod` 10007) | i <- [1 .. 50000]]

commonest :: String -> [(String, Int)]
commonest = take 3 . sortOn (negate . snd) . Map.toList . foldl' count Map.empty . words
  where
    count counts word = Map.insertWith (+) word 1 counts

main :: IO ()
main = do
  hSetBuffering stdout LineBuffering
  getContents >>= mapM_ (print . commonest . text . read) . lines
