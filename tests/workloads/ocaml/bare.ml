(* Links no module but Stdlib, so the file does not hold Sys.ocaml_version. It allocates 1,000,000
   pairs of 24 bytes, and exits with no last collection. *)

let last = ref (0, 0)

let[@inline never] pairs count =
  for i = 1 to count do
    last := (i, i)
  done

let () =
  print_endline {|{"ready": null}|};
  ignore (read_line ());
  pairs 1_000_000
