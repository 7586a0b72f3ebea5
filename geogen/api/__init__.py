"""One public function a file: it checks its arguments and connects the rooms."""
