<?php

namespace App;

use Illuminate\Http\Request;
use Illuminate\Support\Facades\Artisan;
use Illuminate\Support\Facades\DB;
use Illuminate\Support\Facades\Route;

Route::get('/posts', fn () => Post::with('author')->withCount('comments')->orderByDesc('id')->paginate(10));

Route::get('/posts/{id}', fn (int $id) => Post::with('author', 'tags', 'comments')->findOrFail($id));

Route::post('/posts/{id}/comments', fn (Request $request, int $id) => DB::transaction(function () use ($request, $id) {
    $post = Post::lockForUpdate()->findOrFail($id);
    $post->increment('replies');
    return $post->comments()->create(['body' => $request->input('body')]);
}));

if (app()->runningInConsole()) {
    Artisan::command('populate {posts}', function (int $posts) {
        $this->call('migrate');
        for ($n = 1; $n <= $posts; $n++) {
            $post = Post::create([
                'author_id' => Author::firstOrCreate(['name' => 'Author ' . $n % 4])->id,
                'title' => "Post number $n",
                'body' => str_repeat("Text of post $n. ", 10),
                'meta' => ['rank' => $n],
                'replies' => 2,
            ]);
            $post->tags()->sync([Tag::firstOrCreate(['name' => 'tag' . $n % 5])->id]);
            $post->comments()->createMany([['body' => "First on $n"], ['body' => "Second on $n"]]);
        }
    });
}
