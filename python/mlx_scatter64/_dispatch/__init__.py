"""The one route from a public function to the extension."""
